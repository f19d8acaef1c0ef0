"""One self-contained HTML page about a catalogue, a panel or an experiment."""
