package peer;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** timeout: emits each time that a user has been away for more than three seconds. */
final class Timeout extends KeyedProcessFunction<String, Visit, Pair> {
    private static final long TIMEOUT = 3000;

    private transient ValueState<Long> state;
    private transient Pair result;

    static DataStream<Pair> build(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return Visits.byUser(Visits.inEventTime(env, source)).process(new Timeout(), PairType.INSTANCE);
    }

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("deadline", Types.LONG));
        result = new Pair();
    }

    @Override
    public void processElement(Visit visit, Context context, Collector<Pair> out) throws Exception {
        Long deadline = state.value();
        if (deadline != null) {
            context.timerService().deleteEventTimeTimer(deadline);
            if (deadline < visit.time) { // The user came back before the watermark had reached the timer.
                out.collect(result.set(Visits.tail(visit.user), deadline));
            }
        }
        state.update(visit.time + TIMEOUT);
        context.timerService().registerEventTimeTimer(visit.time + TIMEOUT);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Pair> out) {
        state.clear();
        out.collect(result.set(Visits.tail(context.getCurrentKey()), time));
    }
}
