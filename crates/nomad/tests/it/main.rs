mod api;
mod identity;
mod keyring;
