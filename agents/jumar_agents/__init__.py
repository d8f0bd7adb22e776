"""The built-in agents. They use only `jumar`'s public names, as yours would."""
