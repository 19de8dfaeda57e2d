#!/bin/sh
# Fills a folder with what the example reads: the weights (47 MB, Apache-2.0) and the names of the classes.
set -eu
folder=${1:?usage: fetch.sh FOLDER}
mkdir -p "$folder"

fetch() {
    curl --fail --location --no-progress-meter --output "$folder/$2.part" "https://huggingface.co/$1/resolve/main/$2"
    mv "$folder/$2.part" "$folder/$2"
}

fetch timm/resnet18.a1_in1k model.safetensors
fetch microsoft/resnet-50 config.json
