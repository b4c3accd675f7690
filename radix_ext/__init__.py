"""Vision withdrawal as an SGLang plugin.

`policy` decides when an image leaves and returns, `kv` moves its slots, and `scheduler` connects
the two inside SGLang's loop. `hooks` lists everything that the plugin changes in SGLang.
"""
