# weather.yaml has a "Get weather" too, so this tool is get_weather_2. The lock keeps it that way.
name: Weather on Mars
description: The typical weather on Mars.
triggers:
  - name: Get weather
    when_to_use: The user asks about Mars.
returns:
  - "Mars: about -60 °C, dusty."
