package softstop.agent;

import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.URISyntaxException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * The agent's entry, and its private class loader: the JDK's packages are opened to this loader, and so not to the app.
 *
 * <p>The JVM appends an agent's jar to the class path, where a whole copy of the library would shadow the classes that
 * an app in a child loader has yet to load. So attach gets a jar with this class alone, which must not grow inner classes.
 */
public final class Launcher extends ClassLoader implements Supplier<Instrumentation> {
    private static Class<?> agent;

    private final Map<String, byte[]> classes = new HashMap<>();
    private final Instrumentation instrumentation;

    /** Reads every class now, because the jar is about to be deleted. */
    private Launcher(File jar, Instrumentation instrumentation) throws IOException {
        super(null);
        this.instrumentation = instrumentation;
        try (ZipFile zip = new ZipFile(jar)) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (entry.getName().startsWith("softstop/")) {
                    byte[] bytes = new byte[(int) entry.getSize()];
                    new DataInputStream(zip.getInputStream(entry)).readFully(bytes);
                    classes.put(entry.getName(), bytes);
                }
            }
        }
    }

    /** The entry of -javaagent, where an exception would abort the JVM. */
    public static void premain(String options, Instrumentation instrumentation) {
        try {
            start(new File(Launcher.class.getProtectionDomain().getCodeSource().getLocation().toURI()), instrumentation, null);
        } catch (IOException | ReflectiveOperationException | URISyntaxException | RuntimeException | LinkageError e) {
            System.err.println("softstop: the agent cannot start: " + (e.getCause() != null ? e.getCause() : e));
        }
    }

    /** The entry of attach. The classes are in path.jar, and the console is on the FIFOs path.in and path.out. */
    public static void agentmain(String path, Instrumentation instrumentation) throws IOException, ReflectiveOperationException {
        start(new File(path + ".jar"), instrumentation, path);
    }

    private static synchronized void start(File jar, Instrumentation instrumentation, String fifos)
            throws IOException, ReflectiveOperationException {
        if (agent == null) {
            Class<?> loaded = new Launcher(jar, instrumentation).loadClass("softstop.agent.Agent");
            openJdk(loaded, instrumentation);
            agent = loaded;
        }
        agent.getMethod("serve", String.class).invoke(null, fifos);
    }

    private static void openJdk(Class<?> to, Instrumentation instrumentation) throws ReflectiveOperationException {
        if (System.getProperty("java.specification.version").equals("1.8")) {
            return;
        }
        Object base = Class.class.getMethod("getModule").invoke(Object.class);
        Set<Object> ours = Collections.singleton(Class.class.getMethod("getModule").invoke(to));
        Map<String, Set<Object>> opens = new HashMap<>();
        String[] packages = {"java.lang", "java.util", "java.util.concurrent", "java.util.concurrent.locks", "jdk.internal.misc", "jdk.internal.vm"};
        for (String name : packages) {
            opens.put(name, ours);
        }
        Instrumentation.class.getMethod("redefineModule", base.getClass(), Set.class, Map.class, Map.class, Set.class, Map.class)
                .invoke(instrumentation, base, Collections.emptySet(), Collections.emptyMap(), opens, Collections.emptySet(), Collections.emptyMap());
    }

    @Override
    public Instrumentation get() {
        return instrumentation;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = classes.get(name.replace('.', '/') + ".class");
        if (bytes == null) {
            throw new ClassNotFoundException(name);
        }
        return defineClass(name, bytes, 0, bytes.length);
    }
}
