package spec

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	sizeUnits = "KMGT"
	maxFD     = 1<<20 - 1 // the kernel's default ceiling, fs.nr_open
	maxPids   = 1 << 22   // the kernel's ceiling, PID_MAX_LIMIT
	maxUID    = math.MaxUint32 - 1
)

// ParseSize reads a positive number of bytes, such as 4096, 512M or 1.5GiB.
// Every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	number, scale := strings.TrimSuffix(strings.ToUpper(text), "B"), 1.0
	for i, unit := range sizeUnits {
		if rest, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), string(unit)); ok {
			number, scale = rest, float64(int64(1024)<<(10*i))
			break
		}
	}
	size := decimal(strings.TrimSpace(number)) * scale
	if size < 1 || size > 1<<53 {
		return 0, &Problem{Cause: Quote(text) + " is not a size", Remedy: "give a positive size such as 4096, 512M or 1.5G"}
	}
	return int64(size), nil
}

// FormatSize writes a size exactly, in the largest unit that divides it.
func FormatSize(size int64) string {
	unit := ""
	for i := 0; i < len(sizeUnits) && size != 0 && size%1024 == 0; i++ {
		size, unit = size/1024, sizeUnits[i:i+1]
	}
	return strconv.FormatInt(size, 10) + unit
}

// decimal is the value of digits with an optional point, or else zero.
func decimal(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "0123456789.") != "" {
		return 0
	}
	return n
}

func parseDuration(text string) (time.Duration, error) {
	withUnit := text
	if decimal(text) > 0 {
		withUnit += "s"
	}
	d, err := time.ParseDuration(withUnit)
	if err != nil || d <= 0 {
		return 0, &Problem{Cause: Quote(text) + " is not a positive duration", Remedy: "give one such as 500ms, 30s or 1h30m"}
	}
	return d, nil
}

func parseCPUs(text string) (float64, error) {
	n := decimal(text)
	if n < 0.01 || n > 1<<16 {
		return 0, &Problem{Cause: Quote(text) + " is not a number of CPUs", Remedy: "give a number from 0.01 to 65536, such as 0.5 or 2"}
	}
	return n, nil
}

func parseInt(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, &Problem{Cause: Quote(text) + " is not a whole number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most)}
	}
	return n, nil
}

func parsePassFD(text string) (fd PassFD, err error) {
	from, to, moved := strings.Cut(text, ":")
	if !moved {
		to = from
	}
	if fd.From, err = parseInt(from, 0, maxFD); err == nil {
		fd.To, err = parseInt(to, 0, maxFD)
	}
	return fd, err
}

// String is the value of --pass-fd.
func (fd PassFD) String() string { return strconv.Itoa(fd.From) + ":" + strconv.Itoa(fd.To) }
