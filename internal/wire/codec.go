// Package wire carries values and descriptors between two gosandbox processes.
package wire

import (
	"encoding"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
)

// The encoding is a value's exported fields in order, so both ends must be the
// same build. JSON would spoil a path or an argument that is not UTF-8, and
// linking gob costs every launch its initialiser.

// ErrMalformed is the error for bytes that Encode did not make.
var ErrMalformed = errors.New("a malformed message, perhaps from another version of gosandbox")

// Encode serialises structs, slices, pointers, strings, numbers and values that
// marshal themselves.
func Encode[T any](v *T) []byte { return encode(nil, reflect.ValueOf(v).Elem()) }

func encode(out []byte, v reflect.Value) []byte {
	text := func(s string) []byte { return append(binary.AppendUvarint(out, uint64(len(s))), s...) }
	switch {
	case v.CanInt():
		return binary.AppendUvarint(out, uint64(v.Int()))
	case v.CanUint():
		return binary.AppendUvarint(out, v.Uint())
	case v.CanFloat():
		return binary.AppendUvarint(out, math.Float64bits(v.Float()))
	}
	switch v.Kind() {
	case reflect.String:
		return text(v.String())
	case reflect.Bool, reflect.Pointer:
		if v.IsZero() {
			return append(out, 0)
		}
		if out = append(out, 1); v.Kind() == reflect.Pointer {
			out = encode(out, v.Elem())
		}
	case reflect.Slice:
		out = binary.AppendUvarint(out, uint64(v.Len()))
		for i := range v.Len() {
			out = encode(out, v.Index(i))
		}
	case reflect.Struct:
		if m, ok := v.Addr().Interface().(encoding.BinaryMarshaler); ok {
			data, _ := m.MarshalBinary() // addresses and prefixes cannot fail
			return text(string(data))
		}
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				out = encode(out, v.Field(i))
			}
		}
	default:
		panic("wire: cannot encode " + v.Type().String())
	}
	return out
}

// Decode fills in v from bytes that may come from a confined process.
func Decode[T any](data []byte, v *T) error {
	d := decoder{rest: data}
	if d.decode(reflect.ValueOf(v).Elem()); d.failed || len(d.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.failed, d.rest = true, nil
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count is a length, of things that take at least a byte each.
func (d *decoder) count() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.failed, d.rest = true, nil
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	data := d.rest[:n]
	d.rest = d.rest[n:]
	return data
}

func (d *decoder) decode(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(d.number()))
	case v.CanUint():
		v.SetUint(d.number())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.number()))
	case kind == reflect.String:
		v.SetString(string(d.bytes()))
	case kind == reflect.Bool:
		v.SetBool(d.number() != 0)
	case kind == reflect.Pointer:
		if d.number() != 0 {
			v.Set(reflect.New(v.Type().Elem()))
			d.decode(v.Elem())
		}
	case kind == reflect.Slice:
		for i, n := 0, d.count(); i < n && !d.failed; i++ {
			v.Grow(1)
			v.SetLen(i + 1)
			d.decode(v.Index(i))
		}
	default:
		d.decodeStruct(v)
	}
}

func (d *decoder) decodeStruct(v reflect.Value) {
	if u, ok := v.Addr().Interface().(encoding.BinaryUnmarshaler); ok {
		d.failed = u.UnmarshalBinary(d.bytes()) != nil || d.failed
		return
	}
	for i := range v.NumField() {
		if v.Field(i).CanSet() {
			d.decode(v.Field(i))
		}
	}
}
