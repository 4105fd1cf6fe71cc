package peer;

import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** profile: keeps a POJO for each user, and emits a digest of it for every visit. */
public final class Profile extends RichMapFunction<Visit, Pair> {
    private static final int AMOUNTS = 5;

    public static final class UserProfile {
        public long visits;
        public long total;
        public String lastPage;
        public long[] amounts = {};
    }

    private transient ValueState<UserProfile> state;
    private transient Pair result;

    static DataStream<Pair> build(StreamExecutionEnvironment env, EventSource<Visit> source) {
        return Visits.byUser(Visits.untimed(env, source)).map(new Profile(), PairType.INSTANCE);
    }

    @Override
    public void open(OpenContext context) {
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("profile", Types.POJO(UserProfile.class)));
        result = new Pair();
    }

    @Override
    public Pair map(Visit visit) throws Exception {
        UserProfile profile = state.value();
        long digest = 0;
        if (profile == null) {
            profile = new UserProfile();
        } else {
            digest = Visits.tail(profile.lastPage);
        }
        profile.visits++;
        profile.total += visit.amount;
        profile.lastPage = visit.page;
        if (profile.amounts.length == AMOUNTS) {
            System.arraycopy(profile.amounts, 1, profile.amounts, 0, AMOUNTS - 1);
        } else {
            profile.amounts = Arrays.copyOf(profile.amounts, profile.amounts.length + 1);
        }
        profile.amounts[profile.amounts.length - 1] = visit.amount;
        state.update(profile);

        digest = (digest * 31 + profile.visits) * 31 + profile.total;
        for (long amount : profile.amounts) {
            digest = digest * 31 + amount;
        }
        return result.set(Visits.tail(visit.user), digest);
    }
}
