mod keys;
mod listener;
