"""The layers of language models beside attention: recurrent states, gates, and several residual streams."""
