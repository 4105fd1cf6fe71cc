package peer;

import java.time.Duration;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** sessions and sliding-windows: the number and the amount of each user's visits in each window. */
public final class VisitWindows {
    private VisitWindows() {}

    public static final class Totals {
        public long visits;
        public long amount;
    }

    static DataStream<Pair> sessions(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return build(env, source, EventTimeSessionWindows.withGap(Duration.ofSeconds(2)));
    }

    static DataStream<Pair> sliding(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return build(env, source, SlidingEventTimeWindows.of(Duration.ofSeconds(50), Duration.ofSeconds(5)));
    }

    private static DataStream<Pair> build(StreamExecutionEnvironment env, EventSource<Visit> source, WindowAssigner<Object, TimeWindow> windows) {
        return Visits.byUser(Visits.inEventTime(env, source))
                .window(windows)
                .aggregate(new Add(), new Emit(), Types.POJO(Totals.class), PairType.INSTANCE);
    }

    private static final class Add implements AggregateFunction<Visit, Totals, Totals> {
        @Override
        public Totals add(Visit visit, Totals totals) {
            totals.visits++;
            totals.amount += visit.amount;
            return totals;
        }

        @Override
        public Totals merge(Totals totals, Totals other) {
            totals.visits += other.visits;
            totals.amount += other.amount;
            return totals;
        }

        @Override public Totals createAccumulator() { return new Totals(); }
        @Override public Totals getResult(Totals totals) { return totals; }
    }

    private static final class Emit implements WindowFunction<Totals, Pair, String, TimeWindow> {
        @Override
        public void apply(String user, TimeWindow window, Iterable<Totals> all, Collector<Pair> out) {
            Totals totals = all.iterator().next();
            long key = (Visits.tail(user) * 31 + window.getStart()) * 31 + window.getEnd();
            out.collect(new Pair().set(key, totals.amount * 31 + totals.visits));
        }
    }
}
