"""The files that users write: tables of takes and of microphones."""
