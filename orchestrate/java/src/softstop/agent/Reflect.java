package softstop.agent;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.ConcurrentModificationException;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import softstop.internal.Fields;

/** Uses frameworks that the agent is not compiled against. Unlike Fields, it throws at what is absent. */
final class Reflect {
    private static final int COPY_TRIES = 10;

    private Reflect() {}

    static Object field(Object object, String... path) throws ReflectiveOperationException {
        for (String name : path) {
            object = Fields.open(object.getClass(), name).get(object);
        }
        return object;
    }

    static void set(Object object, String name, Object value) throws ReflectiveOperationException {
        Fields.open(object.getClass(), name).set(object, value);
    }

    /** Calls a method of an object, or a static one of a class. */
    static Object call(Object target, String name, Object... arguments) throws ReflectiveOperationException {
        Class<?> start = target instanceof Class ? (Class<?>) target : target.getClass();
        for (Class<?> type = start; type != null; type = type.getSuperclass()) {
            Method method = fitting(type == Object.class ? start.getMethods() : type.getDeclaredMethods(), name, arguments);
            if (method != null) {
                method.setAccessible(true);
                return method.invoke(target, arguments);
            }
        }
        throw new NoSuchMethodException(start.getName() + "." + name);
    }

    private static Method fitting(Method[] methods, String name, Object[] arguments) {
        for (Method method : methods) {
            if (method.getName().equals(name) && accepts(method.getParameterTypes(), arguments)) {
                return method;
            }
        }
        return null;
    }

    private static boolean accepts(Class<?>[] parameters, Object[] arguments) {
        if (parameters.length != arguments.length) {
            return false;
        }
        for (int i = 0; i < parameters.length; i++) {
            if (!parameters[i].isPrimitive() && !parameters[i].isInstance(arguments[i])) {
                return false;
            }
        }
        return true;
    }

    /** Returns the class of this name that an object's own code would get. */
    static Class<?> beside(Object object, String name) throws ClassNotFoundException {
        return Class.forName(name, false, object.getClass().getClassLoader());
    }

    /** Reports whether the name of an object's class, or of one above it, has this ending. Shading changes only the start. */
    static boolean is(Object object, String ending) {
        for (Class<?> type = object == null ? null : object.getClass(); type != null; type = type.getSuperclass()) {
            if (type.getName().endsWith(ending)) {
                return true;
            }
        }
        return false;
    }

    /** Copies a collection, or a map's values, that another thread may be changing. Anything else is empty. */
    static List<Object> copy(Object items) {
        Object values = items instanceof Map ? ((Map<?, ?>) items).values() : items;
        for (int tries = 1; values instanceof Collection; tries++) {
            try {
                List<Object> copy = new ArrayList<>((Collection<?>) values);
                copy.removeAll(Collections.singleton(null));
                return copy;
            } catch (ConcurrentModificationException | IndexOutOfBoundsException | NoSuchElementException changed) {
                if (tries == COPY_TRIES) {
                    throw new ConcurrentModificationException(changed);
                }
            }
        }
        return new ArrayList<>();
    }

    static <T> Set<T> identitySet() {
        return Collections.newSetFromMap(new IdentityHashMap<T, Boolean>());
    }
}
