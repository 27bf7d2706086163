package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"os"
)

// A scratch is a temporary file that is gone once it is closed.
type scratch struct{ *os.File }

func newScratch() (scratch, error) {
	file, err := os.CreateTemp("", "sluice-enqueue-")
	if err != nil {
		return scratch{}, noRoomOnDisk(err)
	}
	// Where an open file can be removed, not even a kill leaves the payloads behind.
	os.Remove(file.Name())
	return scratch{file}, nil
}

func (s scratch) discard() {
	s.Close()
	os.Remove(s.Name())
}

func noRoomOnDisk(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; set TMPDIR to a directory with room for a copy of the input", err)
}

// A job is a row that has passed the checks. Its id is empty unless a column gives it.
type job struct {
	id      string
	payload []byte
}

// A spool keeps checked jobs on disk, as a pipe cannot be read again and a file may change.
type spool struct {
	scratch
	writer *bufio.Writer
	jobs   int
}

func newSpool() (*spool, error) {
	file, err := newScratch()
	return &spool{scratch: file, writer: bufio.NewWriterSize(file, 64<<10)}, err
}

func (s *spool) add(j job) error {
	sizes := binary.LittleEndian.AppendUint32(s.writer.AvailableBuffer(), uint32(len(j.id)))
	sizes = binary.LittleEndian.AppendUint32(sizes, uint32(len(j.payload)))
	_, err := s.writer.Write(append(append(sizes, j.id...), j.payload...))
	s.jobs++
	return noRoomOnDisk(err)
}

// from returns the jobs in order, from the one with that index. The caller may keep them.
func (s *spool) from(first int) iter.Seq2[job, error] {
	return func(yield func(job, error) bool) {
		reader := bufio.NewReaderSize(io.NewSectionReader(s, 0, 1<<62), 64<<10)
		var sizes [8]byte
		for i := range s.jobs {
			_, err := io.ReadFull(reader, sizes[:])
			idSize := binary.LittleEndian.Uint32(sizes[:])
			record := make([]byte, idSize+binary.LittleEndian.Uint32(sizes[4:]))
			if err == nil {
				_, err = io.ReadFull(reader, record)
			}
			if err != nil {
				yield(job{}, err)
				return
			}
			if i >= first && !yield(job{string(record[:idSize]), record[idSize:]}, nil) {
				return
			}
		}
	}
}
