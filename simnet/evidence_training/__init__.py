"""Remakes fusion/direct/evidence.npz from synthetic sound: `python -m simnet.evidence_training`."""
