"""Lets a request with several images ask for several choices."""

from collections.abc import Callable

from sglang.srt.managers.io_struct import GenerateReqInput

_MEDIA_FIELDS = ("image_data", "video_data", "audio_data", "mm_hashes", "mm_content_hashes")


def keep_media_together(
    handle_parallel_sampling: Callable[[GenerateReqInput], None], request: GenerateReqInput
) -> None:
    """For `n` > 1 SGLang makes a batch of one prompt, and takes each image for another prompt's."""
    was_single = request.is_single
    handle_parallel_sampling(request)
    if was_single and not request.is_single:
        for name in _MEDIA_FIELDS:
            media = getattr(request, name)
            if media and isinstance(media, list) and not isinstance(media[0], list):
                setattr(request, name, [media])
