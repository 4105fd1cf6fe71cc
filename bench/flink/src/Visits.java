package peer;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Generates visits, divided by key: split s has those with key % splits == s. */
record Visits(long events, long keys, int skew, int splits) implements EventSource.Events<Visit> {
    private static final int PAGES = 200;
    private static final long FIRST_VISIT = 1_700_000_000_000L;
    private static final byte[] HEX = "0123456789abcdef".getBytes(StandardCharsets.ISO_8859_1);
    private static final byte[] USER = "00000000-0000-4000-8000-000000000000".getBytes(StandardCharsets.ISO_8859_1);
    private static final byte[] PAGE = "/products/000".getBytes(StandardCharsets.ISO_8859_1);

    static DataStream<Visit> untimed(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return env.fromSource(source, WatermarkStrategy.noWatermarks(), "visits", Types.POJO(Visit.class));
    }

    /** The delay keeps a session open for a visit that comes exactly one gap later. */
    static DataStream<Visit> inEventTime(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return env.fromSource(source, WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofMillis(1)), "visits", Types.POJO(Visit.class));
    }

    static KeyedStream<Visit, String> byUser(DataStream<Visit> visits) {
        return visits.keyBy(visit -> visit.user, Types.STRING);
    }

    /** The last eight bytes of a name, which stand for it in a checksum. */
    static long tail(String name) {
        long tail = 0;
        for (int i = name.length() - 8; i < name.length(); i++) {
            tail = tail << 8 | name.charAt(i);
        }
        return tail;
    }

    @Override
    public Visit newRecord() {
        return new Visit();
    }

    /** A position stands for one event of each split, of which this split takes those with its keys. */
    @Override
    public int emit(int split, long position, Visit visit, ReaderOutput<Visit> out) {
        int emitted = 0;
        long first = position - split;
        for (long i = first; i < Math.min(first + splits, events); i++) {
            long x = Generator.splitmix64(i);
            long key = Generator.key(x, keys, skew);
            if (key % splits == split) {
                visit.id = i;
                visit.amount = Generator.amount(x);
                visit.time = FIRST_VISIT + i * 1000 / keys;
                visit.user = userName(key);
                visit.page = pageName((int) visit.amount % PAGES);
                out.collect(visit, visit.time);
                emitted++;
            }
        }
        return emitted;
    }

    private static String userName(long key) {
        long id = Generator.splitmix64(key);
        byte[] name = USER.clone();
        for (int digit = 0; digit < 8; digit++) {
            name[digit] = HEX[(int) (id >>> (60 - 4 * digit)) & 15];
            name[28 + digit] = HEX[(int) (id >>> (28 - 4 * digit)) & 15];
        }
        return new String(name, StandardCharsets.ISO_8859_1);
    }

    private static String pageName(int page) {
        byte[] name = PAGE.clone();
        name[10] += page / 100;
        name[11] += page / 10 % 10;
        name[12] += page % 10;
        return new String(name, StandardCharsets.ISO_8859_1);
    }
}
