package softstop.agent;

import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.stream.Stream;

/** Reads every method of java.util with the agent's reader. A wrong length for any instruction puts it out of step. */
public final class ReadAll {
    public static void main(String[] args) throws IOException, ClassNotFoundException {
        int instructions = 0;
        try (Stream<Path> files = Files.list(FileSystems.getFileSystem(URI.create("jrt:/")).getPath("modules/java.base/java/util"))) {
            for (Path file : files.filter(path -> path.toString().endsWith(".class")).toArray(Path[]::new)) {
                String name = "java.util." + file.getFileName().toString().replace(".class", "");
                byte[] bytes = Files.readAllBytes(file);
                for (Method method : Class.forName(name, false, null).getDeclaredMethods()) {
                    for (Bytecode code : Bytecode.of(bytes, method.getName())) {
                        instructions += check(code, method);
                    }
                }
            }
        }
        System.out.println(instructions > 100_000 ? "every branch lands on an instruction" : "read only " + instructions);
    }

    private static int check(Bytecode code, Method method) {
        BitSet starts = new BitSet();
        BitSet targets = new BitSet();
        int pc = 0;
        for (; pc < code.length; pc = code.next(pc)) {
            starts.set(pc);
            code.member(pc);
            for (int target : code.successors(pc)) {
                targets.set(target);
            }
        }
        targets.andNot(starts);
        if (pc != code.length || !targets.isEmpty()) {
            throw new IllegalStateException("out of step in " + method);
        }
        return starts.cardinality();
    }
}
