// Command kfake serves franz-go's implementation of a Kafka broker on loopback, for scripts/kafka.
//
// Its one argument is a broker's properties, of which it takes the listener and passes on the rest.
// Records are kept in memory. A connection to the next port is closed once the cleaner has done all
// that it can, which a test could otherwise only tell from a broker's files.
package main

import (
	"fmt"
	"log"
	"math"
	"net"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// One pass can leave a tombstone or a marker for the next to remove.
const cleanerPasses = 3

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: kfake PROPERTIES")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(path string) error {
	properties, err := readProperties(path)
	if err != nil {
		return err
	}
	var port int
	if _, err := fmt.Sscanf(properties["listeners"], "PLAINTEXT://127.0.0.1:%d", &port); err != nil {
		return fmt.Errorf("the first listener is not plain text on 127.0.0.1: %w", err)
	}
	options := []kfake.Opt{
		kfake.Ports(port),
		kfake.MaxVersions(versions()),
		kfake.BrokerConfigs(properties),
		kfake.WithLogger(kfake.BasicLogger(os.Stderr, kfake.LogLevelWarn)),
	}
	if properties["auto.create.topics.enable"] != "false" {
		options = append(options, kfake.AllowAutoTopicCreation())
	}
	cluster, err := kfake.NewCluster(options...)
	if err != nil {
		return err
	}
	liftFetchLimit(cluster)
	cleaner, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+1))
	if err != nil {
		return err
	}
	for {
		waiter, err := cleaner.Accept()
		if err != nil {
			return err
		}
		for range cleanerPasses {
			cluster.Compact()
		}
		waiter.Close()
	}
}

// versions leaves out the replies that Apache's admin client fails on.
func versions() *kversion.Versions {
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(kmsg.CreateTopics.Int16(), 4)
	versions.SetMaxKeyVersion(kmsg.DescribeTopicPartitions.Int16(), -1)
	return versions
}

// liftFetchLimit leaves a fetch only the limits of its partitions. A reply of kfake's that reaches
// the overall limit lists no aborted transactions for its last partition, so that any consumer takes
// their records for committed.
func liftFetchLimit(cluster *kfake.Cluster) {
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.FetchRequest).MaxBytes = math.MaxInt32
		return nil, nil, false
	})
}

func readProperties(path string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	properties := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			properties[name] = value
		}
	}
	return properties, err
}
