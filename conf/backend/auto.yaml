# Threads, then processes if those would clearly be faster. This is the default.
kind: auto
