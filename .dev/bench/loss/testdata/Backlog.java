import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A pool that has accepted 100 tasks. */
public class Backlog {
    public static void main(String[] args) {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        for (int i = 0; i < 100; i++) {
            System.out.println("+order");
            pool.submit(() -> {
                Thread.sleep(200);
                System.out.println("-order");
                return null;
            });
        }
    }
}
