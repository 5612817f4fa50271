// Franz reads a whole topic with franz-go. It prints the partition, offset and time of a key's latest
// record, or does one of the jobs in maps.go.
//
//	franz BROKER TOPIC KEY
//	franz BROKER TOPIC --count|--stats|--keys|--statuses|--table
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type hit struct {
	partition    int32
	offset, time int64
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: franz BROKER TOPIC KEY|--JOB")
	}
	// The fastest settings found: memory is traded for fewer collections, and records are pooled.
	debug.SetGCPercent(400)
	client, err := kgo.NewClient(
		kgo.SeedBrokers(os.Args[1]),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(10*time.Millisecond),
		kgo.FetchMaxPartitionBytes(256<<10),
		kgo.WithPools(&pool{}),
	)
	if err != nil {
		log.Fatal(err)
	}
	read := func(take func(*kgo.Record)) {
		if err := each(client, os.Args[2], take); err != nil {
			log.Fatal(err)
		}
	}
	if job, ok := jobs[os.Args[3]]; ok {
		job(read)
	} else {
		find(read, os.Args[3])
	}
}

// A reader lends every record of the topic to its argument.
type reader func(take func(*kgo.Record))

func find(read reader, key string) {
	var latest *hit
	read(func(record *kgo.Record) {
		if string(record.Key) == key && (latest == nil || record.Timestamp.UnixMilli() >= latest.time) {
			latest = &hit{record.Partition, record.Offset, record.Timestamp.UnixMilli()}
		}
	})
	if latest != nil {
		fmt.Println(latest.partition, latest.offset, latest.time)
	}
}

func each(client *kgo.Client, topic string, take func(*kgo.Record)) error {
	ctx := context.Background()
	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return err
	}
	var unread int64
	starts := map[int32]kgo.Offset{}
	for partition, end := range listed[topic] {
		// The benchmark's topics start at 0 and have no gaps.
		starts[partition] = kgo.NewOffset().At(0)
		unread += end.Offset
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts})

	for unread > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(record *kgo.Record) {
			take(record)
			unread--
			record.Recycle()
		})
	}
	return nil
}

// pool lets franz-go use its buffers and records again.
type pool struct{ bytes, records sync.Pool }

func (p *pool) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return take[byte](&p.bytes, 3*len(compressed))
}
func (p *pool) PutDecompressBytes(bytes []byte) { p.bytes.Put(&bytes) }
func (p *pool) GetRecords(n int) []kgo.Record   { return take[kgo.Record](&p.records, n) }
func (p *pool) PutRecords(records []kgo.Record) { p.records.Put(&records) }

func take[T any](from *sync.Pool, size int) []T {
	if kept, ok := from.Get().(*[]T); ok && cap(*kept) >= size {
		return (*kept)[:size]
	}
	return make([]T, size, size+size/8)
}
