#!/bin/sh
# Fills a folder with the model that an example is tested on. Both are under the Apache 2.0 licence.
set -eu
usage() {
    echo "usage: fetch.sh llm FOLDER      SmolLM2-135M-Instruct, 272 MB" >&2
    echo "       fetch.sh embed FOLDER    all-MiniLM-L6-v2, 91 MB" >&2
    exit 2
}
[ $# = 2 ] || usage
case $1 in
llm) model=HuggingFaceTB/SmolLM2-135M-Instruct files=generation_config.json ;;
embed) model=sentence-transformers/all-MiniLM-L6-v2 files="modules.json sentence_bert_config.json 1_Pooling/config.json" ;;
*) usage ;;
esac

for file in config.json tokenizer.json tokenizer_config.json $files model.safetensors; do
    curl --fail --location --no-progress-meter --create-dirs --output "$2/$file.part" \
        "https://huggingface.co/$model/resolve/main/$file"
    mv "$2/$file.part" "$2/$file"
done
