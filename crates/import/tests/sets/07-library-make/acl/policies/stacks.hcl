key_prefix "stacks/" { policy = "read" },
