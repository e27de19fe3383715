package softstop.internal;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ThreadPoolExecutor;

/** Reads what the JDK and frameworks keep private. What is absent or closed reads as null. */
public final class Fields {
    /** The major version. */
    public static final int JAVA = major(System.getProperty("java.specification.version"));

    /** Whether this class loader may reflect on the JDK. The agent's may, on every version. */
    private static volatile boolean opened = JAVA == 8;

    /** A search for a field throws at each class that lacks it, which is too slow for every connection of a server. */
    private static final ClassValue<Map<String, Optional<Field>>> FOUND = new ClassValue<Map<String, Optional<Field>>>() {
        @Override
        protected Map<String, Optional<Field>> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    };

    private Fields() {}

    private static int major(String version) {
        return Integer.parseInt(version.startsWith("1.") ? version.substring(2) : version);
    }

    public static void jdkIsOpen() {
        opened = true;
    }

    /** Reports whether the JDK's fields can be read with no warning. Unsafe prints one from 24 on. */
    public static boolean isQuiet() {
        return opened || JAVA < 24;
    }

    private static boolean closed(Class<?> type) {
        return !opened && type.getClassLoader() == null;
    }

    private static Field find(Class<?> type, String name) {
        Map<String, Optional<Field>> found = FOUND.get(type);
        if (!found.containsKey(name)) {
            found.put(name, Optional.ofNullable(search(type, name)));
        }
        return found.get(name).orElse(null);
    }

    private static Field search(Class<?> type, String name) {
        for (; type != null; type = type.getSuperclass()) {
            try {
                return type.getDeclaredField(name);
            } catch (NoSuchFieldException | LinkageError absent) {
                // Try the superclass.
            }
        }
        return null;
    }

    /** Follows a chain of fields. */
    public static Object get(Object object, String... path) {
        for (String name : path) {
            Field field = object == null ? null : find(object.getClass(), name);
            object = field == null ? null : read(field, object);
        }
        return object;
    }

    public static Field open(Class<?> type, String name) throws NoSuchFieldException {
        Field field = find(type, name);
        if (field == null) {
            throw new NoSuchFieldException(type.getName() + "." + name);
        }
        field.setAccessible(true);
        return field;
    }

    private static Object read(Field field, Object object) {
        try {
            if (!closed(field.getDeclaringClass())) {
                field.setAccessible(true);
                return field.get(object);
            }
            if (field.getType().isPrimitive()) {
                return null;
            }
            Class<?> type = Class.forName("sun.misc.Unsafe");
            Object unsafe = open(type, "theUnsafe").get(null);
            Object offset = type.getMethod("objectFieldOffset", Field.class).invoke(unsafe, field);
            return type.getMethod("getObject", Object.class, long.class).invoke(unsafe, object, offset);
        } catch (ReflectiveOperationException | RuntimeException closed) {
            return null;
        }
    }

    /** Calls a public method that takes nothing. */
    public static Object call(Object object, String name) {
        try {
            Method method = object.getClass().getMethod(name);
            method.setAccessible(true);
            return method.invoke(object);
        } catch (ReflectiveOperationException | RuntimeException | LinkageError absent) {
            return null;
        }
    }

    /** Returns the values of the fields of a type that an object's classes declare, up to but without the class above. */
    public static <T> List<T> ofType(Object object, Class<T> wanted, Class<?> above) {
        List<T> found = new ArrayList<>();
        try {
            for (Class<?> type = object.getClass(); type != null && type != above; type = type.getSuperclass()) {
                for (Field field : type.getDeclaredFields()) {
                    if (!Modifier.isStatic(field.getModifiers()) && wanted.isAssignableFrom(field.getType())) {
                        T value = wanted.cast(read(field, object));
                        if (value != null && !found.contains(value)) {
                            found.add(value);
                        }
                    }
                }
            }
        } catch (LinkageError absent) {
            // A field's type is not on the class path.
        }
        return found;
    }

    /** Looks through wrappers, such as that of Executors.newSingleThreadExecutor, for the executor that has the threads. */
    public static ExecutorService unwrap(ExecutorService executor) {
        for (int depth = 0; depth < 8 && !(executor instanceof ThreadPoolExecutor || executor instanceof ForkJoinPool); depth++) {
            List<ExecutorService> inner = ofType(executor, ExecutorService.class, Object.class);
            if (inner.size() != 1) {
                break;
            }
            executor = inner.get(0);
        }
        return executor;
    }
}
