package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

const top = 10

// jobs answer questions about the whole topic. They rely on each key being in one partition.
var jobs = map[string]func(reader){
	"--count":    count,
	"--stats":    stats,
	"--keys":     func(read reader) { countBy(read, func(record *kgo.Record) []byte { return record.Key }) },
	"--statuses": func(read reader) { countBy(read, status) },
	"--table":    table,
}

func count(read reader) {
	records := 0
	read(func(*kgo.Record) { records++ })
	fmt.Println(records)
}

func stats(read reader) {
	var records, keyBytes, valueBytes int
	keys := map[string]struct{}{}
	read(func(record *kgo.Record) {
		records++
		keyBytes += len(record.Key)
		valueBytes += len(record.Value)
		// A look-up makes no string, and a store does.
		if _, ok := keys[string(record.Key)]; !ok {
			keys[string(record.Key)] = struct{}{}
		}
	})
	fmt.Println(records, keyBytes, valueBytes, len(keys))
}

// status searches the text, which is far faster than encoding/json but checks nothing.
func status(record *kgo.Record) []byte {
	_, rest, _ := bytes.Cut(record.Value, []byte(`"status":"`))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}

type tally struct {
	group          string
	records, bytes int
}

func countBy(read reader, group func(*kgo.Record) []byte) {
	tallies := map[string]*tally{}
	read(func(record *kgo.Record) {
		name := group(record)
		known := tallies[string(name)]
		if known == nil {
			known = &tally{group: string(name)}
			tallies[known.group] = known
		}
		known.records++
		known.bytes += len(record.Key) + len(record.Value)
	})
	var greatest []*tally
	for _, next := range tallies {
		place, _ := slices.BinarySearchFunc(greatest, next, func(a, b *tally) int {
			if a.records != b.records {
				return b.records - a.records
			}
			return cmp.Compare(a.group, b.group)
		})
		greatest = slices.Insert(greatest, place, next)
		greatest = greatest[:min(len(greatest), top)]
	}
	for _, each := range greatest {
		fmt.Printf("%s\t%d\t%d\n", each.group, each.records, each.bytes)
	}
}

func table(read reader) {
	latest := map[string]*[]byte{}
	read(func(record *kgo.Record) {
		value := latest[string(record.Key)]
		if value == nil {
			value = new([]byte)
			latest[string(record.Key)] = value
		}
		*value = append((*value)[:0], record.Value...)
	})
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	for key, value := range latest {
		out.WriteString(key)
		out.WriteByte(' ')
		out.Write(*value)
		out.WriteByte('\n')
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
