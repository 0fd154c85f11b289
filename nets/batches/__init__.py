"""From rows to minibatches without padding."""
