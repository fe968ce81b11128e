# Builds the C programs against an installed sqlite-mapreduce. If it is in an unusual place:
#
#   PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make

CFLAGS ?= -O2 -Wall -Wextra
CPPFLAGS += $(shell pkg-config --cflags sqlite-mapreduce)

all: static loaded

static: LDLIBS = $(shell pkg-config --libs sqlite-mapreduce)
loaded: LDLIBS = -lsqlite3 -ldl

.PHONY: all
