key_prefix "loans/" {
  policy = "read"
}
