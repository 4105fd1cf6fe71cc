// Racer uses every source of chance that the seeded runtime controls. For each seed
// among its arguments it prints a line for each source, with what came of it.
package main

import (
	crand "crypto/rand"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/weir-io/weir/internal/sim/seeded"
)

var (
	// Only a process's first seed fills the cache, or finds the pool empty by itself.
	cache = sync.OnceValue(func() map[int]int { return numbers(100) })
	pool  = sync.Pool{New: func() any { return new(int) }}
)

func numbers(count int) map[int]int {
	m := map[int]int{}
	for i := range count {
		m[i] = i
	}
	return m
}

func goroutines() (order []int) {
	var lock sync.Mutex
	var all sync.WaitGroup
	for i := range 300 {
		all.Go(func() {
			lock.Lock()
			defer lock.Unlock()
			time.Sleep(time.Millisecond)
			order = append(order, i)
		})
	}
	all.Wait()
	return order
}

func selects() (order []int) {
	ready := make(chan int)
	close(ready)
	for range 64 {
		select {
		case <-ready:
			order = append(order, 0)
		case <-ready:
			order = append(order, 1)
		}
	}
	return order
}

func timers() (order []int) {
	for i := range 20 {
		time.AfterFunc(time.Second, func() { order = append(order, i) })
	}
	time.Sleep(2 * time.Second)
	return order
}

func maps() (order []int) {
	for i := range numbers(len(cache())) {
		order = append(order, i)
	}
	return order
}

// busy computes for longer than Go lets a goroutine run, beside another that counts its turns.
func busy() (turns int) {
	done := false
	go func() {
		for !done {
			turns++
			runtime.Gosched()
		}
	}()
	for range 8 {
		for i := range 5_000_000 {
			strconv.Itoa(i % 100)
		}
		runtime.Gosched()
	}
	done = true
	return turns<<32 | rand.IntN(1<<32)
}

// processes counts the seconds in which a process ran, by a goroutine that a timer of its own started.
func processes() string {
	ticks := 0
	deferred := false
	var lock sync.Mutex
	p := seeded.NewProcess()
	p.Go(func() {
		time.AfterFunc(time.Second/2, func() {
			defer func() { deferred = true }()
			lock.Lock()
			go lock.Lock()
			for {
				ticks++
				time.Sleep(time.Second)
			}
		})
	})
	var counts []int
	for _, step := range []func(){func() {}, p.Freeze, p.Thaw, p.Kill, p.Thaw} {
		step()
		time.Sleep(10*time.Second - time.Millisecond)
		counts = append(counts, ticks)
	}
	return fmt.Sprint(counts, deferred)
}

func main() {
	for _, argument := range os.Args[1:] {
		seed, err := strconv.ParseUint(argument, 10, 64)
		if err != nil {
			panic(err)
		}
		var out []byte
		_, err = seeded.Run(seed, func() {
			uses := pool.Get().(*int)
			*uses++
			pool.Put(uses)
			out = fmt.Appendln(out, "maps", maps())
			out = fmt.Appendln(out, "goroutines", goroutines())
			out = fmt.Appendln(out, "selects", selects())
			out = fmt.Appendln(out, "timers", timers())
			out = fmt.Appendln(out, "busy", busy())
			out = fmt.Appendln(out, "math/rand", rand.Uint64(), *uses)
			out = fmt.Appendln(out, "crypto/rand", crand.Text())
			out = fmt.Appendln(out, "maphash", maphash.String(maphash.MakeSeed(), "text"))
			out = fmt.Appendln(out, "processes", processes())
		})
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s\n", out)
		runtime.GC()
	}
}
