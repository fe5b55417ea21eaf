"""Fine-tuning by GRPO and SFT. Only `trainer` and `team` need torch, and they load late."""
