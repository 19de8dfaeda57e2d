#!/bin/sh
# Makes the first inputs of a model-file fuzzer from the samples. model_file.c explains the marks.
#
# usage: seed.sh SAMPLES CORPUS
set -e
samples=$1 corpus=$2

joined() {
    for file; do cat "$file" && printf '<next>'; done
}

mkdir -p "$corpus"
joined "$samples"/small.gguf > "$corpus/gguf"
joined "$samples"/split-*.gguf > "$corpus/split"
joined "$samples"/small.safetensors > "$corpus/safetensors"
joined "$samples"/shards.index.json "$samples"/shard-*.safetensors > "$corpus/shards"
echo '<size..>{"__metadata__":{"a":"b"},"w":{"dtype":"F16","shape":[2,1],"data_offsets":[0,4]}}
12' > "$corpus/marked"
