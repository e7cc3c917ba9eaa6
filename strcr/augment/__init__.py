"""WeakAug and StrongAug, batched on the training device."""
