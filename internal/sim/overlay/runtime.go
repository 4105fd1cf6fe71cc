package overlay

// runtimeEdits tie added/runtime.go.txt into the standard library. Their files are below GOROOT/src.
var runtimeEdits = []edit{
	// Goroutines and timers belong to processes.
	after("runtime/runtime2.go", "\tbubble  *synctestBubble\n", "simProcess uint32\n"),
	after("runtime/proc.go", "\t\tnewg.bubble = callergp.bubble\n", "newg.simProcess = callergp.simProcess\n"),
	after("runtime/time.go", "\tblocked uint32 // number of goroutines blocked on timer's channel\n", "simProcess uint32\n"),
	before("runtime/time.go", "\tt.modify(when, period, f, arg, 0)\n\tt.init = true\n", "t.simProcess = getg().simProcess\n"),
	after("runtime/time.go", "\t\tbubble.changegstatus(gp, _Gdead, _Grunning)\n", "gp.simProcess = t.simProcess\n"),

	// The simulation has a run queue of its own.
	after("runtime/proc.go", "func runqput(pp *p, gp *g, next bool) {\n", "if simOwns(gp) { sim.runnable.add(gp); return }\n"),
	after("runtime/proc.go", "func globrunqput(gp *g) {\n", "if simOwns(gp) { sim.runnable.add(gp); return }\n"),
	before("runtime/proc.go", "\t// local runq\n", "if gp := simNext(); gp != nil { return gp, false, false }\n"),

	// The seed, and not real time, says where a goroutine is interrupted.
	after("runtime/proc.go", "func retake(now int64) uint32 {\n", "if sim.active { return 0 }\n"),
	before("runtime/proc.go", "\tgp.preempt = true\n\n\t// Every call in a goroutine checks", "if simOwns(gp) { return false }\n"),
	after("runtime/chan.go", "func chansend1(c *hchan, elem unsafe.Pointer) {\n", "simMaybeYield()\n"),
	after("runtime/select.go", "nsends, nrecvs int, block bool) (int, bool) {\n", "simMaybeYield()\n"),
	after("runtime/sema.go", "func internal_sync_nanotime() int64 {\n", "if simOwns(getg()) { return 1 }\n"),

	// The clock moves while goroutines wait for a lock, whose holder may be asleep or frozen.
	after("runtime/runtime2.go", "var isIdleInSynctest = [len(waitReasonStrings)]bool{\n",
		"waitReasonSyncMutexLock: true, waitReasonSyncRWMutexRLock: true, waitReasonSyncRWMutexLock: true, waitReasonSyncWaitGroupWait: true,\n"),

	// Every random number follows from the seed.
	replace("runtime/select.go", "cheaprandn(uint32(norder + 1))", "simChoose(uint32(norder + 1))"),
	replace("runtime/time.go", "t.rand = cheaprand()", "t.rand = simChoose(1 << 31)"),
	before("runtime/rand.go", "\tglobalRand.state.Init(*seed)\n", "clear(seed[:])\n"),
	after("runtime/rand.go", "\nfunc rand() uint64 {\n", "if simOwns(getg()) { return sim.hashSeed }\n"),
	replace("math/rand/rand.go", "runtime_rand runtime.rand\n", "runtime_rand runtime.simProgramRand\n"),
	replace("math/rand/v2/rand.go", "runtime_rand runtime.rand\n", "runtime_rand runtime.simProgramRand\n"),
	after("crypto/internal/sysrand/rand.go", "\nvar firstUse atomic.Bool\n", "//go:linkname simFill runtime.simFill\nfunc simFill([]byte) bool\n"),
	after("crypto/internal/sysrand/rand.go", "\nfunc Read(b []byte) {\n", "if simFill(b) { return }\n"),
}
