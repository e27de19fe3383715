package softstop.internal;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The little JSON that the report protocol needs. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    /** Writes a message as one line of ASCII. Values that JSON has no type for stay inside the JVM. */
    static String line(Map<String, Object> message) {
        StringBuilder out = new StringBuilder("{");
        for (Map.Entry<String, Object> field : message.entrySet()) {
            Object value = field.getValue();
            if (value instanceof String || value instanceof Long || value instanceof Boolean || value instanceof List) {
                quote(out.append(out.length() > 1 ? "," : ""), field.getKey());
                write(out.append(':'), value);
            }
        }
        return out.append("}\n").toString();
    }

    private static void write(StringBuilder out, Object value) {
        if (value instanceof String) {
            quote(out, (String) value);
        } else if (value instanceof List) {
            String separator = "";
            out.append('[');
            for (Object item : (List<?>) value) {
                write(out.append(separator), item);
                separator = ",";
            }
            out.append(']');
        } else {
            out.append(value);
        }
    }

    static StringBuilder quote(StringBuilder out, String text) {
        out.append('"');
        for (char c : text.toCharArray()) {
            int escape = "\"\\\n\t".indexOf(c);
            if (escape >= 0) {
                out.append('\\').append("\"\\nt".charAt(escape));
            } else if (c < ' ' || c > '~') {
                out.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
            } else {
                out.append(c);
            }
        }
        return out.append('"');
    }

    /** Returns an object's strings, numbers and literals as text, and nothing for a line that is no object. */
    static Map<String, String> fields(String line) {
        try {
            return new Json(line).object();
        } catch (IllegalArgumentException | IndexOutOfBoundsException malformed) {
            return new HashMap<>();
        }
    }

    private Map<String, String> object() {
        Map<String, String> fields = new HashMap<>();
        expect('{');
        while (true) {
            String key = string();
            expect(':');
            fields.put(key, value());
            if (peek() != ',') {
                break;
            }
            at++;
        }
        expect('}');
        return text.substring(at).trim().isEmpty() ? fields : new HashMap<String, String>();
    }

    private String value() {
        char first = peek();
        if (first == '"') {
            return string();
        }
        if (first == '{' || first == '[') {
            skipNested();
            return "";
        }
        int start = at;
        while (",} \t\r".indexOf(text.charAt(at)) < 0) {
            at++;
        }
        return text.substring(start, at);
    }

    /** Counts brackets, so that no depth of nesting can overflow the stack. */
    private void skipNested() {
        int depth = 0;
        do {
            char c = peek();
            if (c == '"') {
                string();
            } else {
                depth += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
                at++;
            }
        } while (depth > 0);
    }

    private String string() {
        expect('"');
        StringBuilder out = new StringBuilder();
        for (char c; (c = text.charAt(at++)) != '"'; out.append(c)) {
            if (c == '\\' && text.charAt(at) == 'u') {
                c = (char) Integer.parseInt(text.substring(at + 1, at + 5), 16);
                at += 5;
            } else if (c == '\\') {
                c = "\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++)));
            }
        }
        return out.toString();
    }

    private char peek() {
        while (text.charAt(at) <= ' ') {
            at++;
        }
        return text.charAt(at);
    }

    private void expect(char c) {
        if (peek() != c) {
            throw new IllegalArgumentException();
        }
        at++;
    }
}
