import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;

/** Runs one short-lived class after another, each on a thread of its name, so that Java frees and reuses their code. */
class Churn {
    static class First implements Runnable {
        static long sink;

        static long work(long x) {
            for (int i = 0; i < 3000; i++) x = x * 31 + (x >> 7);
            return x;
        }

        public void run() {
            for (int i = 0; i < 3000; i++) sink += work(i);
        }
    }

    public static void main(String[] arguments) throws Exception {
        String first = new String(Files.readAllBytes(Path.of("Churn$First.class")), "ISO-8859-1");
        for (int turn = 1000; turn < 1030; turn++) {
            byte[] renamed = first.replace("First", "T" + turn).getBytes("ISO-8859-1");
            Class<?> loaded = MethodHandles.lookup().defineHiddenClass(renamed, true).lookupClass();
            Thread thread = new Thread((Runnable) loaded.getDeclaredConstructor().newInstance(), "T" + turn);
            thread.start();
            thread.join();
            System.gc();
        }
    }
}
