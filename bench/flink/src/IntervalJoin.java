package peer;

import java.time.Duration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.util.Collector;

/** interval-join: pairs each view with the same user's purchases in the next two seconds. A visit with an odd amount is a purchase. */
final class IntervalJoin extends ProcessJoinFunction<Visit, Visit, Pair> {
    static DataStream<Pair> build(StreamExecutionEnvironment env, EventSource<Visit> source) {
        DataStream<Visit> visits = Visits.inEventTime(env, source);
        KeyedStream<Visit, String> views = Visits.byUser(visits.filter(visit -> visit.amount % 2 == 0));
        KeyedStream<Visit, String> purchases = Visits.byUser(visits.filter(visit -> visit.amount % 2 == 1));
        return views.intervalJoin(purchases)
                .between(Duration.ZERO, Duration.ofSeconds(2))
                .process(new IntervalJoin(), PairType.INSTANCE);
    }

    @Override
    public void processElement(Visit view, Visit purchase, Context context, Collector<Pair> out) {
        out.collect(new Pair().set(Visits.tail(view.user) * 31 + Visits.tail(view.page), view.id * 31 + purchase.id));
    }
}
