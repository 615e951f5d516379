"""Attribution: which components of a catalogue each sample holds, and how much of each."""
