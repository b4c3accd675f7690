"""Has SGLang read video with decord, its second choice. Its first needs the system's FFmpeg."""

from sglang.srt.utils import video_decoder

video_decoder._BACKEND = "decord"
