name: aam-workbench
display_name: AAM Workbench
categories: [Annotation, Measurement]
contributions:
  commands:
    - id: aam-workbench.window
      title: Open the workbench
      python_name: workbench.gui.app.window:Workbench
    - id: aam-workbench.read
      title: Open annotations or a folder of images
      python_name: workbench.gui.app.napari_files:get_reader
    - id: aam-workbench.write
      title: Export the annotations
      python_name: workbench.gui.app.napari_files:write_landmarks
  widgets:
    - command: aam-workbench.window
      display_name: Workbench
  readers:
    - command: aam-workbench.read
      accepts_directories: true
      filename_patterns:
        ["*.aamproj", "*.asf", "*.csv", "*.h5", "*.json", "*.ljson", "*.nts", "*.NTS", "*.pts", "*.roi", "*.slp", "*.tem",
         "*.tps", "*.TPS", "*.tsv", "*.txt", "*.xls", "*.xlsx", "*.xml", "*.xy", "*.yaml", "*.yml", "*.zip"]
  writers:
    - command: aam-workbench.write
      display_name: All of the workbench's annotations
      layer_types: [points]
      filename_extensions: [.tps, .csv, .json, .xml, .ljson, .pts, .asf]
