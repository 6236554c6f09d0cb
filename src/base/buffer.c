#include "base/buffer.h"

#include "base/copy.h"

bool buffer_set_pieces(struct buffer *buffer, const struct iovec *pieces, size_t count)
{
    if (count > BUFFER_PIECES)
        return false;
    buffer_set(buffer, NULL, 0);
    for (size_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(buffer->size, pieces[i].iov_len, &buffer->size))
            return false;
        buffer->pieces[i] = pieces[i];
        buffer->count = i + 1;
    }
    return true;
}

size_t buffer_slice(const struct buffer *buffer, size_t offset, size_t size, struct iovec *slice)
{
    size_t count = 0;
    for (size_t i = 0; i < buffer->count && size > 0; i++) {
        const struct iovec *piece = &buffer->pieces[i];
        if (offset >= piece->iov_len) {
            offset -= piece->iov_len;
            continue;
        }
        size_t taken = min_u64(size, piece->iov_len - offset);
        slice[count++] = (struct iovec){(char *)piece->iov_base + offset, taken};
        size -= taken;
        offset = 0;
    }
    return count;
}

static NOINLINE void gather(const struct buffer *buffer, size_t offset, char *to, size_t size)
{
    if (buffer_is_generic(buffer)) {
        buffer->packer->copy(buffer->packer, offset, to, size);
        return;
    }
    struct iovec slice[BUFFER_PIECES];
    size_t count = buffer_slice(buffer, offset, size, slice);
    for (size_t i = 0; i < count; to += slice[i++].iov_len)
        memcpy(to, slice[i].iov_base, slice[i].iov_len);
}

static NOINLINE void scatter(const struct buffer *buffer, size_t offset, const char *from,
                             size_t size)
{
    if (buffer_is_generic(buffer)) {
        if (size > 0)
            buffer->packer->copy(buffer->packer, offset, (void *)from, size);
        return;
    }
    struct iovec slice[BUFFER_PIECES];
    size_t count = buffer_slice(buffer, offset, size, slice);
    for (size_t i = 0; i < count; from += slice[i++].iov_len)
        memcpy(slice[i].iov_base, from, slice[i].iov_len);
}

/* For long runs memcpy uses a string instruction, which is the slower of the two. */
static ALWAYS_INLINE void copy_run(void *to, const void *from, size_t size)
{
    if (size > 2 * (size_t)KIB)
        copy_vector(to, from, size, 0);
    else
        copy_short(to, from, size);
}

ALWAYS_INLINE void buffer_read(const struct buffer *buffer, size_t offset, void *to, size_t size)
{
    if (unlikely(buffer->count != 1))
        gather(buffer, offset, to, size);
    else if (likely(size > 0))
        copy_run(to, (const char *)buffer->pieces[0].iov_base + offset, size);
}

ALWAYS_INLINE void buffer_write(const struct buffer *buffer, size_t offset, const void *from,
                                size_t size)
{
    if (unlikely(buffer->count != 1))
        scatter(buffer, offset, from, size);
    else if (likely(size > 0))
        copy_run((char *)buffer->pieces[0].iov_base + offset, from, size);
}
