package softstop.internal;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.ConnectException;
import java.net.ProtocolFamily;
import java.net.SocketAddress;
import java.net.StandardProtocolFamily;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/** The report socket. Java has unix sockets from 16 on, so they are reached by reflection. */
final class Listener implements Runnable {
    private static final int TYPE_BITS = 0170000, SOCKET = 0140000;

    private final Hub hub;
    private ServerSocketChannel server;
    private Path path;
    private Object identity;

    Listener(Hub hub) {
        this.hub = hub;
    }

    void open() {
        if (Fields.JAVA < 16) {
            return;
        }
        try {
            String moved = System.getenv("SOFTSTOP_SOCKET");
            boolean ownFolder = moved == null || moved.isEmpty();
            path = ownFolder ? privateFolder().resolve(pid() + ".sock") : Paths.get(moved);
            SocketAddress address = (SocketAddress) Class.forName("java.net.UnixDomainSocketAddress")
                    .getMethod("of", Path.class).invoke(null, path);
            removeStale(address, ownFolder);
            server = unix(ServerSocketChannel.class);
            server.bind(address);
            identity = identity();
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rw-------"));
            Threads.startDaemon(new Thread(Threads.root(), this, "softstop-accept"));
        } catch (IOException | ReflectiveOperationException | RuntimeException e) {
            close();
            Log.say("no report socket" + (path == null ? "" : " at " + path) + ", so consoles cannot connect: "
                    + (e instanceof InvocationTargetException ? e.getCause() : e));
        }
    }

    private static <T> T unix(Class<T> channel) throws ReflectiveOperationException {
        return channel.cast(channel.getMethod("open", ProtocolFamily.class).invoke(null, StandardProtocolFamily.valueOf("UNIX")));
    }

    private static Object pid() throws ReflectiveOperationException {
        Class<?> handle = Class.forName("java.lang.ProcessHandle");
        return handle.getMethod("pid").invoke(handle.getMethod("current").invoke(null));
    }

    private static long euid() throws IOException, ReflectiveOperationException {
        Path status = Paths.get("/proc/self/status");
        if (Files.exists(status)) {
            for (String line : Files.readAllLines(status, StandardCharsets.ISO_8859_1)) {
                if (line.startsWith("Uid:")) {
                    return Long.parseLong(line.split("\t")[2]);
                }
            }
        }
        Class<?> system = Class.forName("com.sun.security.auth.module.UnixSystem");
        return (Long) system.getMethod("getUid").invoke(system.getConstructor().newInstance());
    }

    private static Path privateFolder() throws IOException, ReflectiveOperationException {
        long euid = euid();
        Path folder = Paths.get("/tmp/softstop-" + euid);
        Set<PosixFilePermission> mode = PosixFilePermissions.fromString("rwx------");
        try {
            Files.createDirectory(folder, PosixFilePermissions.asFileAttribute(mode));
        } catch (FileAlreadyExistsException e) {
            // Anyone can make that name in /tmp.
            if (!Files.isDirectory(folder, NOFOLLOW_LINKS) || (Integer) Files.getAttribute(folder, "unix:uid", NOFOLLOW_LINKS) != (int) euid) {
                throw new IOException(folder + " is not a folder that this user owns");
            }
        }
        return Files.setPosixFilePermissions(folder, mode);
    }

    private void removeStale(SocketAddress address, boolean ownFolder) throws IOException, ReflectiveOperationException {
        if (!Files.exists(path, NOFOLLOW_LINKS)) {
            return;
        }
        if (((Integer) Files.getAttribute(path, "unix:mode", NOFOLLOW_LINKS) & TYPE_BITS) == SOCKET) {
            try (SocketChannel probe = unix(SocketChannel.class)) {
                probe.configureBlocking(false);
                probe.connect(address);
                throw new IOException("another app answers there");
            } catch (ConnectException stale) {
                // Left by a process that was killed.
            }
        } else if (!ownFolder) {
            throw new IOException("a file that is not a socket is in the way");
        }
        Files.delete(path);
    }

    private Object identity() throws IOException {
        return Files.getAttribute(path, "fileKey", NOFOLLOW_LINKS);
    }

    @Override
    public void run() {
        while (server.isOpen()) {
            try {
                SocketChannel channel = server.accept();
                hub.add(new Client(hub, channel, channel));
            } catch (IOException | RuntimeException | Error e) {
                // Closed, or out of descriptors or threads for now.
                LockSupport.parkNanos(100_000_000);
            }
        }
    }

    void close() {
        try {
            if (identity != null && identity.equals(identity())) {
                Files.delete(path);
            }
        } catch (IOException gone) {
            // Someone has removed it already.
        }
        identity = null;
        if (server != null) {
            Client.closeQuietly(server);
        }
    }
}
