"""Vision withdrawal as an SGLang plugin.

`policy`, `profiles`, `reasoning` and `report` import neither torch nor SGLang, so that clients
can use them. `hooks` lists everything that the plugin changes in SGLang.
"""
