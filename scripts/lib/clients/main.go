// Writes the batches on standard input, as JSON, with franz-go or Sarama.
//
// Usage: clients franz-go|sarama BROKER TOPIC CODEC
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
)

type record struct {
	Timestamp  int64
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

func main() {
	var batches [][]record
	check(json.NewDecoder(os.Stdin).Decode(&batches))
	write := map[string]func(string, string, string, []record){"franz-go": withFranz, "sarama": withSarama}[os.Args[1]]
	for _, batch := range batches {
		write(os.Args[2], os.Args[3], os.Args[4], batch)
	}
}

func withFranz(broker, topic, codec string, batch []record) {
	codecs := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ProducerBatchCompression(codecs[codec]))
	check(err)
	defer client.Close()

	var records []*kgo.Record
	for _, r := range batch {
		records = append(records, &kgo.Record{
			Topic: topic, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value, Headers: r.Headers,
		})
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
}

func withSarama(broker, topic, codec string, batch []record) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Flush.Frequency = 200 * time.Millisecond
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer, err := sarama.NewSyncProducer([]string{broker}, config)
	check(err)

	var messages []*sarama.ProducerMessage
	for _, r := range batch {
		message := &sarama.ProducerMessage{
			Topic: topic, Timestamp: time.UnixMilli(r.Timestamp),
			Key: sarama.ByteEncoder(r.Key), Value: sarama.ByteEncoder(r.Value),
		}
		for _, h := range r.Headers {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value})
		}
		messages = append(messages, message)
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
