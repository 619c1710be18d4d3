# What the words preset changes when there is a pretrained encoder. These values are not measured.
model:
  blocks: 1

train:
  epochs: 15
