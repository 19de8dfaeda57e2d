#!/bin/sh
# Fills a folder with what the example reads: the weights (47 or 102 MB, Apache-2.0) and the names of the classes.
set -eu
usage="usage: fetch.sh FOLDER [resnet18|resnet50]"
folder=${1:?$usage} model=${2:-resnet18}
case $model in
resnet18 | resnet50) ;;
*) echo "$usage" >&2; exit 2 ;;
esac
mkdir -p "$folder"

fetch() {
    curl --fail --location --no-progress-meter --output "$folder/$2.part" "https://huggingface.co/$1/resolve/main/$2"
    mv "$folder/$2.part" "$folder/$2"
}

fetch "timm/$model.a1_in1k" model.safetensors
fetch microsoft/resnet-50 config.json
