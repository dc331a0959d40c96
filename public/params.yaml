# The public datasets. `make public` runs the root's stages on them, and writes to ../reports.
size: standard
seed: 0
root: ..

collections:
  probes-phase:
    paper: cloud-cnn
    focus: 2ds
    settings: {compact: {input_px: 48, expert_width: 0, max_epochs: 25}}
    classes:
      artifact: ["* Di", "*Dif"]
      droplet: ["*WD"]
      ice: ["*"]
    note: >-
      Three samples of 2D-S images, labelled by Jaffeux et al. (Atmos. Meas. Tech. 15, 5141, 2022,
      and 18, 2311, 2025). Sizes in µm rest on a nominal pixel size.
  probes-habit:
    paper: cloud-cnn
    focus: habit-2ds
    settings: {compact: {input_px: 48, expert_width: 0, max_epochs: 25}}
    classes:
      columns: ["* Co", "Columns and Needles"]
      combinations: ["* ABC", "Combination*"]
      compact: ["* CG", "Compact Particles*"]
      aggregates: ["* FA", "Fragile Aggregates*"]
      plates: ["* HC", "Hexagonal Planar*"]
    note: >-
      Images from three probes, labelled by Jaffeux et al. (Atmos. Meas. Tech. 15, 5141, 2022,
      and 18, 2311, 2025). Sizes in µm rest on nominal pixel sizes.
  plankton-groups:
    paper: ichthynet
    split: {test: 0.2, validation: 0.2}
    classes:
      APP: ["appendicularian*"]
      CHA: ["chaetognath*"]
      COP: ["copepod*"]
      CTE: ["ctenophore_cydippid*", "ctenophore_lobate"]
      DIA: ["diatom*"]
      HYD: ["hydromedusae*"]
      INV: ["echino*", "invertebrate_larvae*", "tornaria*", "trochophore*"]
      SHR: ["shrimp*", "euphausiids*", "decapods"]
      SIP: ["siphonophore*"]
    note: >-
      Plankton 1.0, labelled by Cowen, Sponaugle, Robinson, Luo and Guigand (2015,
      doi:10.7289/v5d21vjd): the half that Kaggle published, as re-saved by a third party at JPEG
      quality 75. We train and test within it, while IchthyNet trained elsewhere, so the figures
      are not like for like.

datasets:
  2ds: {collection: probes-phase, path: ../data/2ds.zip, pixel_um: 10}
  2ds-test: {collection: probes-phase, path: ../data/2ds-test.zip, pixel_um: 10}
  2ds-assim: {collection: probes-phase, path: ../data/2ds-assim.zip, pixel_um: 10}
  habit-2ds: {collection: probes-habit, path: ../data/2ds.zip, pixel_um: 10}
  habit-pip: {collection: probes-habit, path: ../data/pip.zip, pixel_um: 100}
  habit-hvps: {collection: probes-habit, path: ../data/hvps.zip, pixel_um: 150}
  florida: {collection: plankton-groups, path: ../data/plankton-1.0.zip}

models: {}
studies: {}
