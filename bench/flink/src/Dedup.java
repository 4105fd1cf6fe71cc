package peer;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** dedup: passes a user's visit on, and drops those of the next two seconds. Flink has no TTL in event time, so a timer frees each entry. */
final class Dedup extends KeyedProcessFunction<String, Visit, Pair> {
    private static final long TIME_TO_LIVE = 2000;

    private transient ValueState<Long> expiry;
    private transient Pair result;

    static DataStream<Pair> build(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return Visits.byUser(Visits.inEventTime(env, source)).process(new Dedup(), PairType.INSTANCE);
    }

    @Override
    public void open(OpenContext context) {
        expiry = getRuntimeContext().getState(new ValueStateDescriptor<>("expiry", Types.LONG));
        result = new Pair();
    }

    @Override
    public void processElement(Visit visit, Context context, Collector<Pair> out) throws Exception {
        Long expires = expiry.value();
        if (expires == null || expires <= visit.time) {
            expiry.update(visit.time + TIME_TO_LIVE);
            context.timerService().registerEventTimeTimer(visit.time + TIME_TO_LIVE);
            out.collect(result.set(Visits.tail(visit.user), visit.id));
        }
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Pair> out) throws Exception {
        if (expiry.value() == time) {
            expiry.clear();
        }
    }
}
