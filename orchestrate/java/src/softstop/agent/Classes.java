package softstop.agent;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import softstop.internal.Fields;

/** Finds the code behind a frame, which knows only the name of its class. */
final class Classes {
    private static final int MAX_REMEMBERED = 2000;
    private static final byte[] NO_FILE = {};
    private static final Map<String, byte[]> FILES = new HashMap<>();
    private static final Map<StackTraceElement, Loop.Shape> SHAPES = new HashMap<>();

    private Classes() {}

    static synchronized Loop.Shape shapeOf(StackTraceElement frame, Thread thread) {
        if (SHAPES.size() > MAX_REMEMBERED) {
            forget();
        }
        Loop.Shape shape = SHAPES.get(frame);
        if (shape == null) {
            try {
                shape = Loop.at(file(frame.getClassName(), thread), frame.getMethodName(), frame.getLineNumber());
            } catch (RuntimeException | StackOverflowError unreadable) {
                shape = Loop.Shape.ENDS;
            }
            SHAPES.put(frame, shape);
        }
        return shape;
    }

    static synchronized void forget() {
        SHAPES.clear();
        FILES.clear();
    }

    private static byte[] file(String name, Thread thread) {
        byte[] file = FILES.get(name);
        if (file == null) {
            file = read(thread.getContextClassLoader(), name);
            if (file == NO_FILE) {
                file = read(loaderOf(name), name);
            }
            FILES.put(name, file);
        }
        return file;
    }

    /** The launcher of an older library, which the class path puts before this agent's own, offers no such list. */
    private static ClassLoader loaderOf(String name) {
        Object launcher = Classes.class.getClassLoader();
        if (launcher instanceof Supplier) {
            for (Class<?> type : ((Instrumentation) ((Supplier<?>) launcher).get()).getAllLoadedClasses()) {
                if (type.getClassLoader() != null && type.getName().equals(name)) {
                    return type.getClassLoader();
                }
            }
        }
        return null;
    }

    private static byte[] read(ClassLoader loader, String name) {
        // Tomcat logs an error when a web app that has stopped is asked for a file.
        boolean stopped = Reflect.is(loader, ".WebappClassLoaderBase") && !"STARTED".equals(String.valueOf(Fields.get(loader, "state")));
        if (loader == null || stopped) {
            return NO_FILE;
        }
        try (InputStream in = loader.getResourceAsStream(name.replace('.', '/') + ".class")) {
            if (in == null) {
                return NO_FILE;
            }
            ByteArrayOutputStream file = new ByteArrayOutputStream();
            byte[] chunk = new byte[8192];
            for (int n = in.read(chunk); n >= 0; n = in.read(chunk)) {
                file.write(chunk, 0, n);
            }
            return file.toByteArray();
        } catch (IOException | RuntimeException closed) {
            return NO_FILE;
        }
    }
}
