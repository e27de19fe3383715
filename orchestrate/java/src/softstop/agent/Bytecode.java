package softstop.agent;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The code of one method, read from its class file. */
final class Bytecode {
    /** The length of each instruction by its opcode, with 0 for those that vary. */
    private static final String LENGTHS = "1111111111111111" + "2323322222111111" + "1111111111111111" + "1111112222211111"
            + "1111111111111111" + "1111111111111111" + "1111111111111111" + "1111111111111111"
            + "1111311111111111" + "1111111113333333" + "3333333332001111" + "1133333335532311"
            + "3311043355";
    /** The length of each kind of constant by its tag, without text's. */
    private static final int[] CONSTANT_LENGTHS = {0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
    private static final int TEXT = 1, LONG = 5, DOUBLE = 6;
    private static final int LDC2_W = 20, IINC = 132, IFEQ = 153, GOTO = 167, TABLESWITCH = 170, LOOKUPSWITCH = 171,
            IRETURN = 172, RETURN = 177, GETSTATIC = 178, INVOKEINTERFACE = 185, ATHROW = 191, WIDE = 196,
            IFNULL = 198, IFNONNULL = 199, GOTO_W = 200;

    final int length;
    private final ByteBuffer file;
    private final int[] constants;
    private final int start;
    /** The line that starts at each of these instructions. */
    private final TreeMap<Integer, Integer> lines = new TreeMap<>();

    private Bytecode(ByteBuffer file, int[] constants, int attribute) {
        this.file = file;
        this.constants = constants;
        length = file.getInt(attribute + 4);
        start = attribute + 8;
        int handlers = start + length;
        int table = attribute(file, constants, handlers + 2 + 8 * file.getChar(handlers), "LineNumberTable");
        for (int i = 0; table > 0 && i < file.getChar(table); i++) {
            lines.put((int) file.getChar(table + 2 + 4 * i), (int) file.getChar(table + 4 + 4 * i));
        }
    }

    /** Returns the methods of this name. */
    static List<Bytecode> of(byte[] classFile, String name) {
        ByteBuffer file = ByteBuffer.wrap(classFile);
        int[] constants = new int[file.getChar(8)];
        int at = 10;
        for (int i = 1; i < constants.length; i++) {
            int tag = file.get(at++);
            constants[i] = at;
            at += tag == TEXT ? 2 + file.getChar(at) : CONSTANT_LENGTHS[tag];
            if (tag == LONG || tag == DOUBLE) {
                i++;
            }
        }
        at += 8 + 2 * file.getChar(at + 6);
        List<Bytecode> methods = new ArrayList<>();
        // The fields come first, in the same form. They have no code.
        for (int table = 0; table < 2; table++) {
            int members = file.getChar(at);
            at += 2;
            for (int i = 0; i < members; i++) {
                boolean named = text(file, constants[file.getChar(at + 2)]).equals(name);
                int code = named ? attribute(file, constants, at + 6, "Code") : 0;
                if (code > 0) {
                    methods.add(new Bytecode(file, constants, code));
                }
                at = afterAttributes(file, at + 6);
            }
        }
        return methods;
    }

    private static int attribute(ByteBuffer file, int[] constants, int table, String name) {
        for (int at = table + 2, end = afterAttributes(file, table); at < end; at += 6 + file.getInt(at + 2)) {
            if (text(file, constants[file.getChar(at)]).equals(name)) {
                return at + 6;
            }
        }
        return 0;
    }

    private static int afterAttributes(ByteBuffer file, int table) {
        int at = table + 2;
        for (int i = 0; i < file.getChar(table); i++) {
            at += 6 + file.getInt(at + 2);
        }
        return at;
    }

    private static String text(ByteBuffer file, int at) {
        return new String(file.array(), at + 2, file.getChar(at), StandardCharsets.UTF_8);
    }

    /** Returns the place of the constant whose number is stored at a place. */
    private int follow(int at) {
        return constants[file.getChar(at)];
    }

    private int opcode(int pc) {
        return file.get(start + pc) & 0xff;
    }

    /** With no table of lines, every instruction may be on any line. */
    boolean isOnLine(int pc, int line) {
        Map.Entry<Integer, Integer> entry = lines.floorEntry(pc);
        return entry == null || entry.getValue() == line;
    }

    int next(int pc) {
        int opcode = opcode(pc);
        if (opcode == WIDE) {
            return pc + (opcode(pc + 1) == IINC ? 6 : 4);
        }
        if (opcode == TABLESWITCH || opcode == LOOKUPSWITCH) {
            return switchTable(pc) + (opcode == TABLESWITCH ? 12 + 4 * cases(pc) : 8 + 8 * cases(pc));
        }
        return pc + LENGTHS.charAt(opcode) - '0';
    }

    private static int switchTable(int pc) {
        return (pc + 4) & ~3;
    }

    private int cases(int pc) {
        int table = start + switchTable(pc);
        return opcode(pc) == TABLESWITCH ? file.getInt(table + 8) - file.getInt(table + 4) + 1 : file.getInt(table + 4);
    }

    boolean returns(int pc) {
        return IRETURN <= opcode(pc) && opcode(pc) <= RETURN;
    }

    /** Returns where the code can go from an instruction, unless it throws. */
    int[] successors(int pc) {
        int opcode = opcode(pc);
        if (returns(pc) || opcode == ATHROW) {
            return new int[0];
        }
        if (opcode == GOTO || opcode == GOTO_W) {
            return new int[] {pc + (opcode == GOTO ? file.getShort(start + pc + 1) : file.getInt(start + pc + 1))};
        }
        if (IFEQ <= opcode && opcode < GOTO || opcode == IFNULL || opcode == IFNONNULL) {
            return new int[] {next(pc), pc + file.getShort(start + pc + 1)};
        }
        if (opcode != TABLESWITCH && opcode != LOOKUPSWITCH) {
            return new int[] {next(pc)};
        }
        int table = start + switchTable(pc);
        int[] targets = new int[1 + cases(pc)];
        targets[0] = pc + file.getInt(table);
        for (int i = 1; i < targets.length; i++) {
            targets[i] = pc + file.getInt(table + (opcode == TABLESWITCH ? 8 + 4 * i : 4 + 8 * i));
        }
        return targets;
    }

    /** Returns the field or method that an instruction uses, as "java/util/Queue.isEmpty:()Z", or "". */
    String member(int pc) {
        if (opcode(pc) < GETSTATIC || opcode(pc) > INVOKEINTERFACE) {
            return "";
        }
        int member = follow(start + pc + 1);
        int nameAndType = follow(member + 2);
        return text(file, follow(follow(member))) + "." + text(file, follow(nameAndType)) + ":" + text(file, follow(nameAndType + 2));
    }

    /** Returns the constant of type long that an instruction loads, or 0. */
    long longConstant(int pc) {
        if (opcode(pc) != LDC2_W) {
            return 0;
        }
        int constant = follow(start + pc + 1);
        return file.get(constant - 1) == LONG ? file.getLong(constant) : 0;
    }
}
