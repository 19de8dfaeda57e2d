/* Tells formats by their first bytes, and names what people have in place of a model. */
#include "file/format.h"

#include "file/failure.h"

#include <stdbool.h>
#include <string.h>

static const struct impostor {
    const char *start, *cause;
} impostors[] = {
    {"version https://git-lfs", "it is a Git LFS pointer, not the model; run git lfs pull"},
    {"<", "it is an HTML or XML page, not the model; download the raw file"},
    {"PK\3\4", "it is a zip archive, as PyTorch's .bin and .pt files are; convert it to safetensors"},
    {"\x80\2", "it is a Python pickle, as PyTorch's older files are; convert it to safetensors"},
    {"\x80\4\x95", "it is a Python pickle; convert it to safetensors"},
    {"\x1f\x8b", "it is compressed with gzip; unpack it"},
    {"\x89HDF", "it is HDF5, as Keras's files are; convert it to safetensors"},
    {"lmgg", "it is GGML, which came before GGUF; convert it to GGUF"},
    {"tjgg", "it is GGJT, which came before GGUF; convert it to GGUF"},
};

static bool starts_with(struct mapping file, const char *text)
{
    return file.size >= strlen(text) && memcmp(file.bytes, text, strlen(text)) == 0;
}

static struct mapping after(struct mapping file, size_t count)
{
    return (struct mapping){file.bytes + count, file.size - count};
}

/* Past a byte-order mark and a few blank lines. */
static struct mapping text_of(struct mapping file)
{
    if (starts_with(file, "\xef\xbb\xbf"))
        file = after(file, 3);
    for (int left = 1024; left > 0 && file.size > 0 && *file.bytes && strchr(" \t\r\n", *file.bytes); left--)
        file = after(file, 1);
    return file;
}

/* ONNX has no signature, but starts with its protobuf field 1, a small version, and then one of 2 to 7. */
static bool seems_onnx(struct mapping file)
{
    return file.size > 2 && file.bytes[0] == 8 && file.bytes[1] > 0 && file.bytes[1] < 32 && file.bytes[2] &&
           strchr("\x12\x1a\x22\x28\x32\x3a", file.bytes[2]);
}

static ops_status refuse(struct mapping file)
{
    for (size_t i = 0; i < sizeof impostors / sizeof *impostors; i++)
        if (starts_with(text_of(file), impostors[i].start))
            return bad_file("%s", impostors[i].cause);
    if (seems_onnx(file))
        return bad_file("it seems to be ONNX; use the model's safetensors or GGUF file");
    if (file.size <= SAFETENSORS_SIZE_BYTES)
        return bad_file("it ends at byte %zu: the file is truncated", file.size);
    return bad_file("it is neither GGUF nor safetensors");
}

ops_status opsi_file_format(const struct mapping *mapping, enum format *format)
{
    const struct mapping file = *mapping;
    /* The size that starts a safetensors file can look like a brace, but text has no zero byte. */
    const bool is_text =
        !memchr(file.bytes, 0, file.size < SAFETENSORS_SIZE_BYTES ? file.size : SAFETENSORS_SIZE_BYTES);
    if (starts_with(file, "GGUF"))
        *format = FORMAT_GGUF;
    else if (is_text && starts_with(text_of(file), "{"))
        *format = FORMAT_JSON;
    else if (file.size > SAFETENSORS_SIZE_BYTES &&
             starts_with(text_of(after(file, SAFETENSORS_SIZE_BYTES)), "{"))
        *format = FORMAT_SAFETENSORS;
    else
        return refuse(file);
    return OPS_OK;
}

ops_status opsi_file_expect_format(const struct mapping *mapping, enum format expected)
{
    static const char *const names[] = {
        [FORMAT_GGUF] = "GGUF", [FORMAT_SAFETENSORS] = "safetensors", [FORMAT_JSON] = "JSON"};
    enum format format;
    TRY(opsi_file_format(mapping, &format));
    return format == expected ? OPS_OK : bad_file("it is %s, not %s", names[format], names[expected]);
}
