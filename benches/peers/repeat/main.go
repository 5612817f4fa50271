// Repeat creates a topic that holds another's batches several times over. It sends them as they are
// stored, which is many times faster than producing their records.
//
//	repeat BROKER TOPIC TIMES PARTITION_FOLDER...
package main

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where the fields of a batch's header begin.
const (
	lengthAt     = 8
	epochAt      = 12
	crcAt        = 17
	attributesAt = 21
	producerAt   = 43
	countAt      = 57
)

func main() {
	if len(os.Args) < 5 {
		log.Fatal("usage: repeat BROKER TOPIC TIMES PARTITION_FOLDER...")
	}
	ctx, name := context.Background(), os.Args[2]
	times := must(strconv.Atoi(os.Args[3]))
	var partitions [][][]byte
	for _, folder := range os.Args[4:] {
		partitions = append(partitions, batches(folder))
	}
	client := must(kgo.NewClient(kgo.SeedBrokers(os.Args[1])))
	created := must(kadm.NewClient(client).CreateTopic(ctx, int32(len(partitions)), 1, nil, name))

	// A request may hold only one batch for each partition.
	for sent := 0; ; sent++ {
		topic := kmsg.ProduceRequestTopic{Topic: name, TopicID: created.ID}
		for number, stored := range partitions {
			if sent < times*len(stored) {
				next := kmsg.ProduceRequestTopicPartition{Partition: int32(number), Records: stored[sent%len(stored)]}
				topic.Partitions = append(topic.Partitions, next)
			}
		}
		if len(topic.Partitions) == 0 {
			return
		}
		produce(ctx, client, topic)
	}
}

// produce tries again for the partitions that refuse, as those of a new topic do until they have a leader.
func produce(ctx context.Context, client *kgo.Client, topic kmsg.ProduceRequestTopic) {
	for attempt := 1; ; attempt++ {
		request := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{topic}}
		refused := map[int32]bool{}
		for _, reply := range must(request.RequestWith(ctx, client.SeedBrokers()[0])).Topics[0].Partitions {
			err := kerr.ErrorForCode(reply.ErrorCode)
			if err != nil && (attempt == 100 || !kerr.IsRetriable(err)) {
				log.Fatal(err)
			}
			refused[reply.Partition] = err != nil
		}
		topic.Partitions = slices.DeleteFunc(topic.Partitions, func(sent kmsg.ProduceRequestTopicPartition) bool {
			return !refused[sent.Partition]
		})
		if len(topic.Partitions) == 0 {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// batches reads a partition's batches, and removes what would mark them as already written.
func batches(folder string) (all [][]byte) {
	table := crc32.MakeTable(crc32.Castagnoli)
	for _, segment := range must(filepath.Glob(filepath.Join(folder, "*.log"))) {
		for rest := must(os.ReadFile(segment)); len(rest) > 0; {
			size := epochAt + binary.BigEndian.Uint32(rest[lengthAt:])
			batch := rest[:size]
			// The first offset becomes 0, and the producer's id, epoch and sequence become -1.
			clear(batch[:lengthAt])
			for at := producerAt; at < countAt; at++ {
				batch[at] = 0xff
			}
			binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[attributesAt:], table))
			all, rest = append(all, batch), rest[size:]
		}
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
