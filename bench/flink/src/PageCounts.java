package peer;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** page-counts: emits how often the user has been on the page, for every visit. */
final class PageCounts extends RichMapFunction<Visit, Pair> {
    private transient MapState<String, Long> counts;
    private transient Pair result;

    static DataStream<Pair> build(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return Visits.byUser(Visits.untimed(env, source)).map(new PageCounts(), PairType.INSTANCE);
    }

    @Override
    public void open(OpenContext context) {
        counts = getRuntimeContext().getMapState(new MapStateDescriptor<>("pages", Types.STRING, Types.LONG));
        result = new Pair();
    }

    @Override
    public Pair map(Visit visit) throws Exception {
        Long before = counts.get(visit.page);
        long count = before == null ? 1 : before + 1;
        counts.put(visit.page, count);
        return result.set(Visits.tail(visit.user) * 31 + Visits.tail(visit.page), count);
    }
}
