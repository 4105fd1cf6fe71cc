package peer;

/** The record of the everyday workloads, as a POJO. */
public final class Visit {
    public String user;
    public String page;
    public long id;
    public long amount;
    public long time;
}
