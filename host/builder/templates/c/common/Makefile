# `roundpen plugin build .` makes the component. This only runs the tests, natively.
CFLAGS ?= -g -Wall
SOURCES = $(wildcard *.c src/*.c)

.PHONY: test
test: .roundpen/native.c
	$(CC) $(CFLAGS) @compile_flags.txt -I. $(SOURCES) .roundpen/native.c -lm -o .roundpen/test
	.roundpen/test

# A fresh clone has no copy of the SDK, and a build writes one.
.roundpen/native.c:
	roundpen plugin build . -o .roundpen/plugin.wasm
