"""TRBA: thin-plate-spline rectifier, ResNet, BiLSTM and attention decoder."""
